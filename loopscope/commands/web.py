"""`loopscope web`"""

from loopscope.commands import options
from loopscope.startup import prepare, require_services


def command(
    config_file: options.ConfigFile = None,
    data_dir: options.DataDir = None,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8000,
) -> None:
    """Serve the dashboard and the API alone, over PostgreSQL and Redis."""
    require_services("web")
    prepare(config_file, data_dir, host)
    from loopscope.server import serve

    serve(host, port)
