"""Probable counterparts (Budavári & Szalay 2008; Salvato et al. 2018)."""
