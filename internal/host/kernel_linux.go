package host

func (h *Host) kernelFeeds(feedParts) []feed { return nil }
