"""The text formats of astronomy's archives: VOTable, ECSV and IPAC."""
