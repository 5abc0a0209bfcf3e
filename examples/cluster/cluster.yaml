heat_template_version: 2021-04-16

description: A group of nodes on one network. Each node is a nested stack.

parameters:
  size: {type: number, default: 3, constraints: [range: {min: 1}]}
  image: {type: string, default: cirros}
  flavor: {type: string, default: m1.tiny}
  greeting: {type: string, default: Hello}

resources:
  network:
    type: OS::Neutron::Net

  subnet:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: network}
      cidr: 10.42.0.0/24

  nodes:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: size}
      resource_def:
        type: node.yaml
        properties:
          name: node-%index%
          network: {get_resource: network}
          image: {get_param: image}
          flavor: {get_param: flavor}
          greeting: {get_param: greeting}

outputs:
  addresses:
    value: {get_attr: [nodes, address]}
