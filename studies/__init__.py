"""One study per question. `python -m studies` lists them."""
