import re
import tarfile

from orthanc_plugin.web.ohif import ARCHIVE, REWRITES, cache_folder, viewer_folder


def test_every_rewrite_finds_its_place_in_the_pinned_release():
    viewer_folder()
    with tarfile.open(cache_folder() / ARCHIVE) as archive:
        main = {
            suffix: archive.extractfile(member).read()
            for member in archive
            for suffix in REWRITES
            if re.fullmatch(rf"package/dist/(index|app\.bundle[.\w]*){suffix}", member.name)
        }
    assert [
        pattern for suffix, rules in REWRITES.items() for pattern, _ in rules if not re.search(pattern, main[suffix])
    ] == []
