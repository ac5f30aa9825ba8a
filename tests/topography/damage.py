from rtilab import RtilabError, read_height_map


def assert_read_or_refused(files, name, share, byte, cut):
    """After the file is cut short, or has one byte changed, that share of the way through."""
    content = bytearray((files / name).read_bytes())
    place = int(share * (len(content) - 1))
    content[place:] = b"" if cut else bytes([byte]) + content[place + 1 :]
    (damaged := files / f"damaged-{name}").write_bytes(content)
    try:
        assert read_height_map(damaged).heights.ndim == 2
    except RtilabError as error:
        assert damaged.name in str(error)
