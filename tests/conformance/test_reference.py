from tools.write_type_reference import FOLDER, pages


def test_the_type_reference_is_what_the_declarations_give():
    """To mend it: make type-reference."""
    assert {file.name: file.read_text() for file in FOLDER.iterdir()} == pages()
