"""`mmd3 alerts`."""

import typer

from mmd3_assets.cli import options
from mmd3_assets.errors import InputError, WorkError

app = typer.Typer(no_args_is_help=True, help="Try the channels that alerts are sent to.")


@app.command()
def test(home: options.Home = None) -> None:
    """Send a test message to every channel that [alerts] names."""
    from mmd3_assets.automation.alerts import log_path
    from mmd3_assets.automation.channels import channels_in
    from mmd3_assets.console import say
    from mmd3_assets.settings_file import load_settings

    settings = load_settings(home=home)
    if not settings.alerts.url_envs:
        raise InputError(
            f"No channel is set, so alerts only go to {log_path(settings)}. Put an apprise URL in "
            'a variable, and name it in mmd3.toml: url_envs = ["MMD3_ALERT_URL"] under [alerts].'
        )
    failures = {}
    for variable in settings.alerts.url_envs:
        channels = channels_in(variable)
        if not channels:
            failures[variable] = "the variable is not set"
        for channel in channels:
            why = channel.send("mmd3: a test", f"Alerts from {settings.home} arrive here.")
            if why:
                failures[channel.name] = why
            else:
                say(f"{channel.name}: sent.")
    if failures:
        raise WorkError(" ".join(f"{name}: {why}." for name, why in failures.items()))
