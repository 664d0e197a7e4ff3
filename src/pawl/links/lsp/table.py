"""The language servers that pawl knows. Where they have a name in opencode, it is the same."""

import os

from pawl.links.toolchain import built_in

_PYTHON, _SCRIPTS = ".py .pyi", ".ts .tsx .mts .cts .js .jsx .mjs .cjs"
# It is its own language server, and lacks the one that typescript-language-server drives. It depends on its binaries.
_TYPESCRIPT_7 = 'node_modules/typescript/package.json:"@typescript/typescript-'

# For each kind of file, the first that is installed is used.
SERVERS = (
    built_in("pyright", "pyright-langserver --stdio", _PYTHON, roots="pyproject.toml pyrightconfig.json"),
    built_in("basedpyright", "basedpyright-langserver --stdio", _PYTHON, roots="pyproject.toml pyrightconfig.json"),
    built_in("ty", "ty server", _PYTHON, roots="pyproject.toml ty.toml"),
    built_in("pylsp", "pylsp", _PYTHON, roots="pyproject.toml"),
    built_in("tsc", "tsc --lsp --stdio", _SCRIPTS, roots="package.json tsconfig.json", signs=_TYPESCRIPT_7),
    built_in("typescript", "typescript-language-server --stdio", _SCRIPTS, roots="package.json tsconfig.json"),
    built_in("gopls", "gopls", ".go", roots="go.work go.mod"),
    built_in("rust", "rust-analyzer", ".rs", roots="Cargo.toml"),
    built_in("clangd", "clangd", ".c .cc .cpp .cxx .h .hh .hpp"),
    built_in("ruby-lsp", "ruby-lsp", ".rb .rake", roots="Gemfile"),
    built_in("sourcekit-lsp", "sourcekit-lsp", ".swift", roots="Package.swift"),
    built_in("svelte", "svelteserver --stdio", ".svelte", roots="package.json"),
    built_in("dart", "dart language-server", ".dart", roots="pubspec.yaml"),
    built_in("zls", "zls", ".zig", roots="build.zig"),
    built_in("gleam", "gleam lsp", ".gleam", roots="gleam.toml"),
    built_in("ocaml-lsp", "ocamllsp", ".ml .mli", roots="dune-project"),
    built_in("lua-ls", "lua-language-server", ".lua"),
    built_in("bash", "bash-language-server start", ".sh .bash"),
)

NAMES = frozenset(server.name for server in SERVERS)
SILENT_WHEN_CLEAN = ("gleam", "lua-ls")  # Even of a file that has just been opened.

# The languages whose name in the protocol is not their extension.
_LANGUAGES = {
    "python": "py pyi",
    "typescript": "ts mts cts",
    "typescriptreact": "tsx",
    "javascript": "js mjs cjs",
    "javascriptreact": "jsx",
    "rust": "rs",
    "cpp": "cc cxx h hh hpp",
    "csharp": "cs",
    "ruby": "rb rake",
    "ocaml": "ml mli",
    "shellscript": "sh bash",
    "kotlin": "kt kts",
    "elixir": "ex exs",
    "haskell": "hs",
    "markdown": "md",
    "terraform": "tf",
    "yaml": "yml",
}


def language_of(path: str) -> str:
    extension = os.path.splitext(path)[1][1:]
    return next((name for name, extensions in _LANGUAGES.items() if extension in extensions.split()), extension)
