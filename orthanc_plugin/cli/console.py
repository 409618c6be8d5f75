"""What the commands print with."""

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

# File names and header text are never markup.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def progress_bar() -> Progress:
    return Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=errors)
