"""Holds `stoker schema` to other people's templates: it must take each one that `validate --offline` takes.

python -m tools.check_schema CORPUS
"""

import json
import sys
from pathlib import Path

import yaml
from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match

from stoker import Stoker
from stoker.reference.json_schema import hot_schema
from tools.check_corpus import rejection, rows


def complaints(validator: Draft7Validator, text: str) -> list[str]:
    document = json.loads(json.dumps(yaml.load(text, yaml.CSafeLoader), default=str))  # An editor has no dates.
    errors = (best_match([error]) for error in validator.iter_errors(document))
    return [f"{error.json_path}: {error.message[:200]}" for error in errors if error]


def main(corpus: Path) -> int:
    validator = Draft7Validator(hot_schema())
    with Stoker() as stoker:
        texts = {row.name: row.template.read_text() for row in rows(corpus) if not rejection(stoker, row)}
    valid = {name: text for name, text in texts.items() if "heat_template_version" in text}
    refused = {name: said for name, text in valid.items() if (said := complaints(validator, text))}
    for name, said in refused.items():
        print(name, *said, sep="\n  ")
    print(f"The schema takes {len(valid) - len(refused)} of {len(valid)} valid HOT templates.")
    return bool(refused)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
