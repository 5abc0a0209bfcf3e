# /etc/stoker/stoker.yaml, for `stoker serve --config` and `stoker worker --config`.
# Each key is one of their options; docs/how-to/server.md has them all. Paths are relative to this file.

cloud: stoker  # Its login is in /etc/openstack/clouds.yaml.
state: /var/lib/stoker/state.db

# For a cluster, in place of the line above:
# state: postgresql://stoker:PASSWORD@db.example.com/stoker
# key_file: key

listen: 127.0.0.1:8004
public_url: https://heat.example.com
workers: 2

# Without a proxy, listen on an address that callers can reach, and give these:
# tls_cert: tls/fullchain.pem
# tls_key: tls/privkey.pem
