"""Dependency trees and the arc-hybrid transition system."""
