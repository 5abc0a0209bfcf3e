heat_template_version: 2021-04-16

description: >
  A web server that cloud-init boots and a deployment configures. A new greeting changes the page, and keeps the server.

parameters:
  image:
    description: It must have cloud-init, curl, Python 3, systemd, os-collect-config and Heat's script hook.
    type: string
    constraints: [custom_constraint: glance.image]
  flavor: {type: string, default: m1.small, constraints: [custom_constraint: nova.flavor]}
  network:
    description: Stoker's public URL must be reachable from it.
    type: string
    default: private
    constraints: [custom_constraint: neutron.network]
  greeting: {type: string, default: Hello}

resources:
  handle:
    type: OS::Heat::WaitConditionHandle

  first_boot:
    type: OS::Heat::SoftwareConfig
    properties:
      config:
        str_replace:
          params: {SIGNAL: {get_attr: [handle, curl_cli]}}
          template: |
            #!/bin/sh
            mkdir -p /srv/www
            if systemd-run --unit=www python3 -m http.server --directory /srv/www 80; then
              SIGNAL --data-binary '{"status": "SUCCESS"}'
            else
              SIGNAL --data-binary '{"status": "FAILURE", "reason": "the web server did not start"}'
            fi

  http:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: tcp, port_range_min: 80, port_range_max: 80}

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks:
        - network: {get_param: network}
      security_groups: [{get_resource: http}]
      user_data_format: SOFTWARE_CONFIG
      user_data: {get_resource: first_boot}

  booted:
    type: OS::Heat::WaitCondition
    depends_on: server
    properties:
      handle: {get_resource: handle}
      timeout: 600

  write_page:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      inputs: [name: greeting]
      outputs: [name: checksum]
      config: |
        #!/bin/sh -e
        printf '%s\n' "$greeting" > /srv/www/index.html
        sha256sum < /srv/www/index.html > "$heat_outputs_path.checksum"

  page:
    type: OS::Heat::SoftwareDeployment
    depends_on: booted
    properties:
      server: {get_resource: server}
      config: {get_resource: write_page}
      input_values: {greeting: {get_param: greeting}}

outputs:
  address:
    value: {get_attr: [server, first_address]}
  checksum:
    value: {get_attr: [page, checksum]}
