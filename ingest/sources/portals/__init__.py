"""Data portals: CKAN, Saude and dados.gov.br. Start at `portal.PortalSource`."""
