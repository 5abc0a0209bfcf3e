# Designate's own mdns stands in for the name server.
- name: default
  description: The lab's pool
  ns_records:
    - {hostname: ns.lab.test., priority: 1}
  nameservers:
    - {host: 127.0.0.1, port: ${LAB_PORT_DESIGNATE_MDNS}}
  targets:
    - type: fake
      masters:
        - {host: 127.0.0.1, port: ${LAB_PORT_DESIGNATE_MDNS}}
      options: {host: 127.0.0.1, port: ${LAB_PORT_DESIGNATE_MDNS}}
