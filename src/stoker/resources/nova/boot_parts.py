"""What Stoker adds to a server's user data. Names and paths are the ones that images and their tools expect."""

CLOUD_CONFIG = """\
#cloud-config
output: {all: '| tee -a /var/log/cloud-init-output.log'}
"""

BOOTHOOK = """\
#!/bin/sh
# User data often holds passwords, so only root may read it.
mkdir -p -m 700 /var/lib/heat-cfntools
# Templates call the cfn-tools in /opt/aws/bin, where their packages do not put them.
if command -v cfn-create-aws-symlinks >/dev/null; then cfn-create-aws-symlinks || true; fi
"""

PART_HANDLER = """\
#part-handler
import os

FOLDER = "/var/lib/heat-cfntools"
ELSEWHERE = {"cfn-credentials": "/etc/cfn"}


def list_types():
    return ["text/x-cfninitdata"]


def handle_part(data, ctype, filename, payload):
    if ctype in ("__begin__", "__end__"):
        return
    folder = ELSEWHERE.get(filename, FOLDER)
    os.makedirs(folder, 0o700, exist_ok=True)
    path = os.path.join(folder, os.path.basename(filename))
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stored:
        stored.write(payload.encode("utf-8"))
"""

BOTO_CONFIG = """\
[Boto]
is_secure = {is_secure}
https_validate_certificates = True
cfn_region_name = heat
cfn_region_endpoint = {host}
"""

# To sh, the second line starts Python wherever the image has it. To Python, it is a string.
RUNNER = """\
#!/bin/sh
"exec" "$(command -v python3 || echo /usr/libexec/platform-python)" "$0"
import errno
import os
import subprocess
import sys
import time

SCRIPT = "/var/lib/heat-cfntools/cfn-userdata"

os.chmod(SCRIPT, 0o700)
with open(os.open("/var/log/heat-provision.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as log:
    try:
        status = subprocess.call([SCRIPT], stdout=log, stderr=log)
    except OSError as error:
        log.write(("The user data was not run: %s\\n" % error).encode())
        status = 0 if error.errno == errno.ENOEXEC else 1
if status == 0:
    with open("/var/lib/heat-cfntools/provision-finished", "w") as finished:
        finished.write(time.ctime() + "\\n")
else:
    print("The user data failed with status %d: see /var/log/heat-provision.log" % status)
sys.exit(status)
"""
