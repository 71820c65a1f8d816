"""Convert executed notebooks to HTML: the pages of a Jupyter Book, or one standalone file."""
