"""The formats that trainers read, one a file. docs/export.md describes them."""
