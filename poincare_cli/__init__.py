"""The `poincare` command."""
