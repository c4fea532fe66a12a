"""`firetrack bench`."""

import typer

bench = typer.Typer(help="Measure accuracy and speed, beside other trackers.", no_args_is_help=True)
