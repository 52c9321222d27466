"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Kubeconfig = Annotated[
    Path | None, Option("--kubeconfig", help="Default: $KUBECONFIG, ~/.kube/config, or the pod's own credentials.")
]
KubeContext = Annotated[str | None, Option("--context", help="Default: the kubeconfig's current context.")]
ClusterName = Annotated[str | None, Option("--cluster-name", help="The cluster's name in findings and alerts.")]
Namespaces = Annotated[list[str] | None, Option("--namespace", "-n", help="Watch only this namespace. Repeatable.")]
ConfigFile = Annotated[Path | None, Option("--config", envvar="LOOPSCOPE_CONFIG", help="A YAML configuration file.")]
DataDir = Annotated[
    Path | None, Option("--data-dir", envvar="LOOPSCOPE_DATA_DIR", help="Where the database and keys are kept.")
]
Host = Annotated[str, Option("--host", help="The address to listen on. Any but loopback requires a login.")]
Port = Annotated[int, Option("--port", min=0, max=65535, help="The port to listen on.")]
