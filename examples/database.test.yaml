template: database.yaml
tests:
  a new password keeps the data:
    - apply: {}
    - apply: {password_generation: "2"}
      expect: {changes: {password: replace, setup: replace, server: replace, attachment: replace}}
