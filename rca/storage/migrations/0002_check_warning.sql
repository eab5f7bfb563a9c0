-- Rows stored before this column existed recorded the fact only in the wording of a warning, so theirs is read from there.
ALTER TABLE call_rows$local ADD COLUMN IF NOT EXISTS
    check_warning Bool DEFAULT arrayExists(warning -> startsWith(warning, 'check '), warnings) AFTER warnings;
