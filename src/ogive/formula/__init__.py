"""R's formula language: from text to the columns of a model matrix."""
