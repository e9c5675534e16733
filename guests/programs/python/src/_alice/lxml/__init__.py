"""The part of lxml that python-docx and python-pptx use. `archive` points their imports here."""
