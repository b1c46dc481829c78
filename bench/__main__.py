"""Starts the `tissuebench` command, which `python -m tissuebench.bench` runs too."""

from .util.garbage import quick_imports


def main() -> int:
    """Run the command of `sys.argv`. Most are short, and spend much of their time on imports."""
    with quick_imports():
        from .commands.main import main as run_command

        return run_command()


if __name__ == "__main__":
    raise SystemExit(main())
