"""The stored questionnaires of data sets."""
