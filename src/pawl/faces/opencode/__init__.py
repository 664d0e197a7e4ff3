"""pawl's journal in opencode's shapes, which `export`, `--format json` and the server share; and the way back."""
