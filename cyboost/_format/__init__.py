"""The versioned form of a model that files and pickles both carry. docs/saving.md defines it."""
