"""What all commands share: options, the progress bar, and errors as one sentence."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from anatomykit import InputError, progress

PATH = click.Path(path_type=Path, readable=False)

output_option = click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="Folder for the results.")
dicom_option = click.option("--dicom", is_flag=True, help="Also write a DICOM segmentation, for DICOM input.")
device_option = click.option("--device", metavar="NAME", help="cpu, cuda or cuda:N.  [default: cuda if there is one]")


def method_option(name: str, methods: Mapping[str, str]) -> Callable:
    """A choice among described methods, of which the first is the default."""
    lines = "\n".join(f"{method}: {description}" for method, description in methods.items())
    choice, default = click.Choice(list(methods)), next(iter(methods))
    return click.option(
        name, type=choice, default=default, metavar="METHOD", help=f"[default: {default}]\n\n\b\n{lines}"
    )


class Failure(click.ClickException):
    exit_code = 2


class _Debuggable(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(
            click.Option(["--debug"], is_flag=True, expose_value=False, callback=_note_debug, help="Show tracebacks.")
        )


class Command(_Debuggable):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a name that the console cannot show is no reason to fail
        atexit.register(gc.freeze)  # spares the exit a sweep over all of torch's objects
        warnings.filterwarnings("ignore", module="pydicom")  # they quote headers and paths, which may name the patient
        try:
            return super().invoke(ctx)
        except Exception as error:
            if ctx.meta.get("debug") or isinstance(error, click.ClickException | BrokenPipeError):
                raise
            if isinstance(error, InputError):
                raise Failure(str(error)) from error
            if isinstance(error, OSError):
                source = error.filename or ctx.params.get("output") or ctx.params.get("model")
                remedy = "check the free space and permissions, and close programs that have it open"
                raise Failure(str(InputError(source, error.strerror or str(error), remedy))) from error
            raise click.ClickException(f"{type(error).__name__}: {error}; run with --debug for details.") from error


class Group(_Debuggable, click.Group):
    command_class = Command
    group_class = type


def _note_debug(ctx: click.Context, _: click.Parameter, value: bool) -> None:
    ctx.meta["debug"] = value or ctx.meta.get("debug")


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show the library's progress, if the error stream is a terminal."""
    from tqdm import tqdm

    with tqdm(total=1.0, disable=None, leave=False, bar_format="{desc:32} {percentage:3.0f}% |{bar}| {elapsed}") as bar:

        def show(stage: str, done: float) -> None:
            bar.n = min(done, 1.0)
            bar.set_description_str(stage)

        with progress.reporting(show):
            yield


def print_warnings(texts: Iterable[str]) -> None:
    for warning in texts:
        click.echo(f"Warning: {warning}", err=True)


def print_table(header: list[str], rows: Iterable[Iterable[object]], digits: int = 3) -> None:
    """The first column is text; the others are aligned right, with a dash for None."""
    cells = [header] + [
        ["-" if value is None else f"{value:.{digits}f}" if isinstance(value, float) else str(value) for value in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for first, *rest in cells:
        click.echo("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


def print_result(lines: Iterable[str], warnings: Iterable[str], output: Path) -> None:
    click.echo("\n".join(lines))
    print_warnings(warnings)
    print_report_path(output)


def print_report_path(output: Path) -> None:
    click.echo(f"Report: {output.resolve() / 'report.html'}")
