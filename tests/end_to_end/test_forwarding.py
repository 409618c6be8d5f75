"""Destinations as they really are: over TLS, by STOW-RS, choosy, and in need of corrections."""

import contextlib
import socket
import ssl

import httpx
import pytest
from pydicom import uid

from dicom_io.files import encoded
from orthanc_plugin.config import Settings
from orthanc_plugin.config.routing import Destination
from orthanc_plugin.demo import synthetic
from orthanc_plugin.jobs.forwarding.transports import Delayed, Refused, Unreachable, transport_to
from tests.support.instances import changed, tomography
from tests.support.objects import conformance_errors, texts
from tests.support.peers import Choosy, Pacs, certificates, storescu
from tests.support.server import Server, StockOrthanc, run, until
from tests.support.viewer import Viewer


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    certificates(folder := tmp_path_factory.mktemp("pki"), "retina", "peer")
    return folder


def dcmtk_tls(pki):
    return "+tls", pki / "peer.key", pki / "peer.pem", "+cf", pki / "ca.pem"


@pytest.fixture(scope="module")
def site(tmp_path_factory, pki):
    folder = tmp_path_factory.mktemp("site")
    with contextlib.ExitStack() as stack:
        pacs = stack.enter_context(Pacs(folder / "pacs", *dcmtk_tls(pki)))
        archive = stack.enter_context(StockOrthanc(folder / "archive", ["DicomWeb"]))
        no_seg = stack.enter_context(Choosy(uid.ComprehensiveSRStorage))
        fickle = stack.enter_context(Choosy(uid.ComprehensiveSRStorage, uid.SegmentationStorage))
        settings = (
            f'[tls]\ncertificate = "{pki}/retina.pem"\nkey = "{pki}/retina.key"\ntrusted = "{pki}/ca.pem"\n'
            "http = true\ndicom = true\n"
            + pacs.section('send = "all"\ntls = true')
            + pacs.section('name = "Reviewed"\nsend = "accepted"\ntls = true')
            + no_seg.section("No SEG")
            + fickle.section("Fickle")
            + f'withdrawals = false\n[[forward]]\nname = "Web"\nurl = "{archive.url}/dicom-web"\nuser = "retina"\n'
            'password = "${WEB}"\nsend = "all"\nobjects = ["SR"]\nsources = true\n'
        )
        trust = ssl.create_default_context(cafile=pki / "ca.pem")
        server = stack.enter_context(Server(folder, settings, env={"WEB": "a password"}, scheme="https", verify=trust))
        server.pacs, server.archive, server.no_seg, server.fickle = pacs, archive, no_seg, fickle
        yield server


def progress(site, dataset):
    return {delivery["destination"]: delivery["progress"] for delivery in site.row(dataset)["deliveries"]}


def descriptions(datasets):
    return [str(dataset.SeriesDescription) for dataset in datasets]


def test_only_tls_gets_in(site, pki):
    with pytest.raises(httpx.TransportError):
        httpx.get(site.url.replace("https", "http"), trust_env=False)
    with socket.socket() as other, pytest.raises(ConnectionRefusedError):
        other.connect(("127.0.0.2", site.http_port))
    assert not storescu(site.dicom_port, "STORESCU", [tomography()])
    assert not storescu(site.dicom_port, "STORESCU", [tomography()], "+tla", "+cf", pki / "ca.pem")
    assert site.http.get("/instances").json() == []
    done = run("doctor", "--config", site.folder / "retina.toml", "--data-dir", site.data, env={"WEB": "wrong"})
    assert "The certificate matches its key" in done.stdout
    assert "PACS answers C-ECHO" in done.stdout
    assert "Web: It refuses our account" in done.stdout
    assert "nobody can review" in done.stdout


def test_each_destination_gets_what_it_asked_for_and_a_refusal_shows(site, pki):
    site.fickle.verdicts["SEG"] = "abort"
    source = tomography(synthetic.volume(2)[:, :-1, :-1], SpecificCharacterSet="GB18030", PatientName="测试^眼")
    assert storescu(site.dicom_port, "STORESCU", [source], *dcmtk_tls(pki))
    expected = {"PACS": "sent", "Reviewed": "held", "No SEG": "refused", "Fickle": "waiting", "Web": "sent"}
    until(lambda: progress(site, source) == expected and site.fickle.held)
    lesions, report, anatomy = site.objects(source)
    assert lesions.file_meta.TransferSyntaxUID == uid.RLELossless
    assert site.no_seg.held == site.fickle.held == site.archive.objects(source) == [report]
    assert len(site.archive.ids(source)) == 2
    assert [str(received.PatientName) for received in site.pacs.held(source)] == ["测试^眼"] * 3
    assert "SEG: It does not accept Segmentation Storage." in site.http.get("/retina/?show=undelivered").text

    site.fickle.verdicts.clear()
    site.http.post("/retina/deliver", data={"destination": "Fickle"})
    until(lambda: progress(site, source)["Fickle"] == "sent")
    for sent, stored in zip(site.fickle.held[1:], (lesions, anatomy), strict=True):
        assert sent.SOPInstanceUID == stored.SOPInstanceUID
        assert (sent.pixel_array == stored.pixel_array).all()


def test_a_correction_follows_a_result_to_the_pacs(site, tmp_path):
    site.upload(wrong := tomography(SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Jörg"))
    until(lambda: progress(site, wrong)["PACS"] == "sent")
    first = site.pacs.held(wrong)
    site.upload(changed(wrong, ImageLaterality="L"))
    until(lambda: len(site.pacs.held(wrong)) == 8)
    *_, notice, rejection = held = site.pacs.held(wrong)
    assert sum("Left eye" in words for words in descriptions(held)) == 3
    assert descriptions([notice, rejection]) == ["Right eye WITHDRAWN AI report", "Right eye AI rejection note"]
    assert 'Disregard "Right eye AI report"' in texts(notice, "Summary")[0]
    (predecessor,) = notice.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert predecessor.ReferencedSOPInstanceUID == first[1].SOPInstanceUID
    cited = [item.ReferencedSOPSequence[0] for item in rejection.ContentSequence if "ReferencedSOPSequence" in item]
    assert {item.ReferencedSOPInstanceUID for item in cited} == {received.SOPInstanceUID for received in first}
    for document in (notice, rejection):
        assert (document.PatientName, document.PatientID) == (wrong.PatientName, wrong.PatientID)
        assert not conformance_errors(document.filename)

    site.upload(wrong)  # an archive would refuse the UIDs that it was told to reject
    until(lambda: len(site.pacs.held(wrong)) == 13)
    assert not {new.SOPInstanceUID for new in site.objects(wrong)} & {old.SOPInstanceUID for old in held}
    assert not [received for received in site.fickle.held if "WITHDRAWN" in received.SeriesDescription]


def test_the_viewer_draws_over_https(site, browser):
    site.upload(source := tomography())
    page = browser.new_page(ignore_https_errors=True)
    page.set_default_timeout(120_000)
    page.goto(site.url + site.row(source)["viewer"])
    Viewer(page).await_overlay()
    assert Viewer(page).canvas().any()
    page.close()


@pytest.mark.parametrize(("status", "error"), [(0xA700, Delayed), (0xC000, Refused), (0xA900, Refused)])
def test_a_full_archive_is_tried_again_and_a_refusal_is_not(status, error):
    with Choosy(uid.OphthalmicTomographyImageStorage) as receiver, pytest.raises(error, match=f"{status:X}"):
        receiver.verdicts["OPT"] = status
        to = Destination(aet="CHOOSY", host="127.0.0.1", port=receiver.port, send="all")
        with contextlib.closing(transport_to(to, Settings())) as transport:
            transport.send(encoded(tomography()))


def test_nothing_goes_to_a_peer_that_is_not_trusted(site, pki):
    untrusting = Settings(tls={"certificate": pki / "retina.pem", "key": pki / "retina.key"})
    for to in (
        {"aet": "PACS", "host": "127.0.0.1", "port": site.pacs.port, "tls": True},
        {"url": f"{site.url}/dicom-web"},
    ):
        with pytest.raises(Unreachable):
            transport_to(Destination(**to, send="all"), untrusting).send(encoded(tomography()))
