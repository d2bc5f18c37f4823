"""Users' tables: reading and writing them, and the model that is fitted to one."""
