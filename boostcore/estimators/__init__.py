"""The public classes. They hold parameters and delegate."""
