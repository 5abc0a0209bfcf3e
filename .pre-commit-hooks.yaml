- id: stoker-validate
  name: Validate Heat templates
  description: Finds the errors in Heat templates, with no cloud. Other YAML and JSON files are passed over.
  entry: stoker validate --offline --skip-others
  language: python
  files: \.(ya?ml|template|json)$
