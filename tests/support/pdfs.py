"""What a PDF says, as another program reads it."""

import subprocess


def text_of(pdf):
    return subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()


def draw(pdf, path):
    subprocess.run(["pdftoppm", "-png", "-r", "80", "-singlefile", "-", path], input=pdf, check=True)
