heat_template_version: 2021-04-16

description: One node of the cluster. The port keeps the address when the server is replaced.

parameters:
  name: {type: string}
  network: {type: string}
  image: {type: string, constraints: [custom_constraint: glance.image]}
  flavor: {type: string, constraints: [custom_constraint: nova.flavor]}
  greeting: {type: string}

resources:
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_param: network}

  server:
    type: OS::Nova::Server
    properties:
      name: {get_param: name}
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks:
        - port: {get_resource: port}
      user_data_format: RAW
      user_data:
        str_replace:
          template: |
            #!/bin/sh
            echo "GREETING from NAME" > /etc/motd
          params:
            GREETING: {get_param: greeting}
            NAME: {get_param: name}

outputs:
  address:
    value: {get_attr: [port, fixed_ips, 0, ip_address]}
