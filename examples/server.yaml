heat_template_version: 2021-04-16

description: One server on a network of its own, reachable over SSH at a floating address.

parameters:
  image: {type: string, default: cirros, constraints: [custom_constraint: glance.image]}
  flavor: {type: string, default: m1.tiny, constraints: [custom_constraint: nova.flavor]}
  public_network: {type: string, default: public, constraints: [custom_constraint: neutron.network]}

resources:
  network:
    type: OS::Neutron::Net

  subnet:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: network}
      cidr: 10.41.0.0/24

  router:
    type: OS::Neutron::Router
    properties:
      external_gateway_info: {network: {get_param: public_network}}

  uplink:
    type: OS::Neutron::RouterInterface
    properties:
      router: {get_resource: router}
      subnet: {get_resource: subnet}

  ssh:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: tcp, port_range_min: 22, port_range_max: 22}

  key:
    type: OS::Nova::KeyPair
    properties:
      name: {list_join: ["-", [{get_param: OS::stack_name}, key]]}
      save_private_key: true

  port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: network}
      security_groups: [{get_resource: ssh}]

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      key_name: {get_resource: key}
      networks:
        - port: {get_resource: port}

  address:
    type: OS::Neutron::FloatingIP
    properties:
      floating_network: {get_param: public_network}
      port_id: {get_resource: port}

outputs:
  address:
    value: {get_attr: [address, floating_ip_address]}
  private_key:
    description: A secret. `stoker output STACK private_key` prints it.
    value: {get_attr: [key, private_key]}
