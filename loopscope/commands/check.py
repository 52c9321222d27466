"""`loopscope check`: diagnose files, or a live cluster for a while."""

import secrets
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from collectors.files import BadFile, read_files
from collectors.redaction import Redactor
from diagnosis.engine import Engine
from diagnosis.findings import Severity
from diagnosis.thresholds import Profile
from loopscope.commands.options import ClusterName, ConfigFile
from loopscope.config import load_config
from loopscope.errors import UsageError
from loopscope.report.as_json import render_json
from loopscope.report.outcome import Outcome


def command(
    files: Annotated[list[Path], Argument()],
    report_format: Annotated[Literal["json"], Option("--format")] = "json",
    config_file: ConfigFile = None,
    profile: Annotated[Profile, Option()] = "default",
    fail_on: Annotated[Severity, Option()] = "warning",
    cluster_name: ClusterName = None,
) -> None:
    """Diagnose recordings, kubectl's output and logs."""
    config = load_config(config_file)
    try:
        with read_files(files, Redactor(secrets.token_bytes()), config.logs) as observations:
            cluster = observations.cluster_name(cluster_name)
            outcome = Outcome(Engine(cluster, config, profile), cluster, fail_on)
            outcome.take(observations)
            outcome.notes += observations.notes
    except BadFile as error:
        raise UsageError(str(error)) from None
    sys.stdout.write(render_json(outcome))
    raise Exit(int(any(map(outcome.fails, outcome.findings))))
