"""Data portals: CKAN, Saude and dados.gov.br. Start at `base.PortalSource`."""
