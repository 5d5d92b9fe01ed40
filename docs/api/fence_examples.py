"""For the API reference: Markdown would take the >>> of a docstring's example for a quotation."""

import re

import griffe


class FenceExamples(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring is not None:
            example = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
            obj.docstring.value = example.sub("```pycon\n\\g<0>\n```", obj.docstring.value)
