"""Subprocess script that reads an SPSS file, because a corrupt file can crash the native parser.

It takes the file path as its argument and the options of `read_sav` as JSON on standard input. It writes the
pickled data and metadata to standard output.
"""

import json
import pickle
import sys

import pyreadstat


def main() -> None:
    options = json.load(sys.stdin)
    # With a row limit, the metadata returned with the data counts only the rows that were read.
    _, metadata = pyreadstat.read_sav(sys.argv[1], metadataonly=True, user_missing=True, output_format="dict")
    data, _ = pyreadstat.read_sav(sys.argv[1], user_missing=True, **options)
    pickle.dump((data, metadata), sys.stdout.buffer)


if __name__ == "__main__":
    main()
