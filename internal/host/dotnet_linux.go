package host

func (h *Host) dotnetFeeds(feedParts) []feed { return nil }
