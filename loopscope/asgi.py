"""The ASGI application: pages and the API over HTTP, and the live stream over a WebSocket."""

import os
import warnings

import django
from channels.routing import ProtocolTypeRouter, URLRouter

# WhiteNoise reads its files synchronously, which for a few small ones is no harm.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "loopscope.settings")
django.setup(set_prefix=False)

from dashboard.access.websocket import guard  # noqa: E402  (models can be imported only now)
from dashboard.live import websocket_urlpatterns  # noqa: E402
from loopscope.handler import Handler  # noqa: E402

application = ProtocolTypeRouter({"http": Handler(), "websocket": guard(URLRouter(websocket_urlpatterns))})
