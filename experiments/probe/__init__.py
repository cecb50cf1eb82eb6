"""The commands of the `probe` recipe, which evaluates trained runs on BLiMP, SyntaxGym and reading times."""
