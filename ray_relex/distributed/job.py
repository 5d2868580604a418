"""Running as a Ray job, whose working folder is a temporary copy."""

from ray_relex.errors import InputError
from ray_relex.storage import Location


def vanishes_with_job(place: Location) -> bool:
    return place.is_local and "/runtime_resources/working_dir_files/" in place.path + "/"


def lasting(place: str) -> Location:
    """The place to write to, unless Ray would delete it after the job."""
    location = Location.of(place)
    if vanishes_with_job(location):
        raise InputError(
            f"{place} is inside the job's working folder, which Ray deletes after the job; "
            "give an absolute path outside it, or a URI"
        )
    return location
