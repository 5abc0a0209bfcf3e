"""Django's settings for Horizon with heat-dashboard."""

import os
from pathlib import Path

import heat_dashboard
from openstack_dashboard import settings as stock

globals().update({name: value for name, value in vars(stock).items() if name.isupper()})

HEAT_POLICY = Path(heat_dashboard.__file__).with_name("conf")

DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1"]
SECRET_KEY = "lab-password"
OPENSTACK_KEYSTONE_URL = os.environ["LAB_RELAY_URL"]
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.memcached.PyMemcacheCache",
        "LOCATION": os.environ["LAB_MEMCACHED"],
    }
}
SESSION_ENGINE = "django.contrib.sessions.backends.cache"
STATIC_ROOT = COMPRESS_ROOT = str(Path.home() / "horizon")
COMPRESS_OFFLINE = False
MIDDLEWARE = ("whitenoise.middleware.WhiteNoiseMiddleware", *stock.MIDDLEWARE)
WHITENOISE_AUTOREFRESH = True  # Style sheets are compiled at the first request.
POLICY_FILES = {**stock.POLICY_FILES, "orchestration": str(HEAT_POLICY / "heat_policy.yaml")}
DEFAULT_POLICY_FILES = {**stock.DEFAULT_POLICY_FILES, "orchestration": str(HEAT_POLICY / "default_policies/heat.yaml")}
OPENSTACK_HEAT_STACK = {"enable_user_pass": False}
