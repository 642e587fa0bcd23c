"""Snapshots of directory trees."""


def read_directory_contents(directory):
    """Return each file's bytes, and False for each directory, by relative path."""
    return {
        path.relative_to(directory): path.is_file() and path.read_bytes()
        for path in directory.rglob("*")
    }


def list_changed_paths(old_contents, directory):
    differences = old_contents.items() ^ read_directory_contents(directory).items()
    return sorted({path.as_posix() for path, _ in differences})
