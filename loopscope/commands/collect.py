"""`loopscope collect`"""

from loopscope.commands import options
from loopscope.startup import prepare, require_services


def command(
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    cluster_name: options.ClusterName = None,
    namespaces: options.Namespaces = None,
    config_file: options.ConfigFile = None,
    data_dir: options.DataDir = None,
) -> None:
    """Watch clusters into PostgreSQL. Several collectors share the clusters out and stand in for each other."""
    require_services("collect")
    config = prepare(config_file, data_dir)
    from loopscope.collection import resolve_clusters
    from loopscope.server import work
    from loopscope.supervision import Supervisor

    clusters = resolve_clusters(config, kubeconfig, context, cluster_name, namespaces)
    work(*Supervisor(config, clusters, cluster_name).workers)
