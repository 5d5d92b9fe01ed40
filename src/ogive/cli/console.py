"""How a command talks and ends: plain messages on stderr, and no traceback for a user's slip."""

import codecs
import io
import os
import re
import sys
import warnings
from typing import Any

import click

from ogive.errors import OgiveError, OgiveWarning

# What a shell reports for a process that these signals end.
INTERRUPTED, PIPE_CLOSED = 130, 141
_PLAIN = {"‘": "'", "’": "'", "²": "^2"}
_KEYWORD = re.compile(r"""(?<![\w'"`/-])(\w+)=(?!=)('[^']*'|"[^"]*"|\{[^}]*\}|[\w.-]*\w)?""")


class ReadingOption(click.Option):
    """An option of the reader. Few files need one, so help lists them apart."""


class Verb(click.Command):
    """A command whose help has two lists of options."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        context.allow_extra_args = True
        if (extra := super().parse_args(context, args)) and not context.resilient_parsing:
            context.fail(
                f"There are too many arguments, from '{extra[0]}' on. Put a formula, a glob or a "
                "name with spaces in quotes."
            )
        return extra

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for title, is_reading in (("Options", False), ("Reading DATA (seldom needed)", True)):
            params = (it for it in self.get_params(context) if isinstance(it, click.Option))
            chosen = (it for it in params if isinstance(it, ReadingOption) == is_reading)
            with formatter.section(title):
                formatter.write_dl([row for it in chosen if (row := it.get_help_record(context))])


class Group(click.Group):
    """Runs a verb, and turns whatever stops it into a message and a status."""

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, context: click.Context) -> None:
        _tolerate_any_encoding()
        try:
            with warnings.catch_warnings():
                self._show_warnings(context)
                super().invoke(context)
            sys.stdout.flush()
        except OgiveError as error:
            raise click.ClickException(self._reworded(str(error), context)) from None
        except KeyboardInterrupt:
            context.exit(INTERRUPTED)
        except BrokenPipeError:
            _discard_output()
            context.exit(PIPE_CLOSED)
        except OSError as error:
            _discard_output()
            raise click.ClickException(f"{error.strerror or error}.") from None
        except MemoryError:
            raise click.ClickException("Memory ran out. Use fewer terms or levels.") from None

    def _show_warnings(self, context: click.Context) -> None:
        seen: set[str] = set()

        def show(message: Warning | str, *place: Any, **more: Any) -> None:
            line = self._reworded(" ".join(str(message).split()), context)
            if line not in seen:
                seen.add(line)
                click.echo(f"Warning: {line}", err=True)

        warnings.simplefilter("always", OgiveWarning)
        warnings.showwarning = show

    def _reworded(self, message: str, context: click.Context) -> str:
        """The library's advice, such as sep=';', in the words of the command line."""
        command = self.commands.get(context.invoked_subcommand or "", self)
        options = {it.name: it for it in command.params if isinstance(it, click.Option)}
        first, *quoted = message.split("\n")  # later lines quote the user's formula
        first = _KEYWORD.sub(
            lambda found: (
                _as_option(options[found[1]], found[2]) if found[1] in options else found[0]
            ),
            first,
        )
        first = re.sub(r"\b\w+\((--[^()]*)\)", r"\1", first)  # tidy(--conf-int)
        return "\n".join([first.replace(" to scan()", ""), *quoted])


def _as_option(option: click.Option, value: str | None) -> str:
    name = option.opts[-1]
    if value == "False" and option.secondary_opts:
        return option.secondary_opts[0]
    if value is None or value == "True":
        return name
    pair = re.fullmatch(r"\{'(.*)': '?(.*?)'?\}", value)
    return f"{name} '{pair[1]}={pair[2]}'" if pair else f"{name} {value}"


def _tolerate_any_encoding() -> None:
    codecs.register_error("ogive-plain", _plain_text)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="ogive-plain")


def _plain_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    return _PLAIN.get(letter, ascii(letter)[1:-1]), error.start + 1


def _discard_output() -> None:
    """Python flushes stdout as it exits, and would complain again."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
