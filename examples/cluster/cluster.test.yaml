template: cluster.yaml
tests:
  growing disturbs nobody:
    - apply: {size: 3}
    - apply: {size: 4}
      expect: {max_disruption: none, changes: {nodes/3/*: create}}

  a new flavor only restarts the servers:
    - apply: {}
    - apply: {flavor: m1.small}
      expect:
        max_disruption: restart
        properties: {nodes/*/server: {flavor: m1.small}}

  a lost node is rebuilt alone:
    - apply: {size: 3}
    - lose: nodes/1/server
    - heal: {}
      expect: {changes: {nodes/1/server: create}}

  it needs a node:
    - apply: {size: 0}
      expect: {refused: must be at least 1}
