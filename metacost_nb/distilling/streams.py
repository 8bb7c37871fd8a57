"""The independent random streams that distilling draws from one seed."""

DISK_STREAM, FOLD_STREAM, MEMBER_STREAM, LESSON_STREAM, SEARCH_STREAM = range(5)
