import re
import tarfile

from orthanc_plugin.web.ohif import ARCHIVE, REWRITES, cache_folder, viewer_folder


def test_every_rewrite_finds_its_place_in_the_pinned_release():
    viewer_folder()
    unused = {(suffix, pattern) for suffix, rules in REWRITES.items() for pattern, _ in rules}
    with tarfile.open(cache_folder() / ARCHIVE) as archive:
        for member in archive:
            if found := re.fullmatch(r"package/dist/(?:index|\w+\.bundle[.\w]*)(\.\w+)", member.name):
                content = archive.extractfile(member).read()
                unused -= {own for own in unused if own[0] == found[1] and re.search(own[1], content)}
    assert unused == set()
