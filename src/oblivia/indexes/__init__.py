"""Vector stores: whom they hold, and how those people leave their files. They know no workspace."""
