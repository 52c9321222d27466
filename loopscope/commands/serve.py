"""`loopscope serve`"""

from loopscope.commands import options
from loopscope.startup import prepare


def command(
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    cluster_name: options.ClusterName = None,
    namespaces: options.Namespaces = None,
    config_file: options.ConfigFile = None,
    data_dir: options.DataDir = None,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8000,
) -> None:
    """Watch a cluster and serve the dashboard."""
    config = prepare(config_file, data_dir, host)
    from loopscope.collection import resolve_clusters
    from loopscope.server import serve
    from loopscope.supervision import Supervisor

    clusters = resolve_clusters(config, kubeconfig, context, cluster_name, namespaces)
    serve(host, port, *Supervisor(config, clusters, cluster_name).workers)
