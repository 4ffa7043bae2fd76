"""Arrays, other frameworks' objects and files in; checked states, operators and labels out."""
