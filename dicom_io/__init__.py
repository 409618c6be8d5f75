"""Arrays from DICOM, and SEG and SR from findings."""
