"""The criteria, and the upper bounds on their gain that trees and stumps share."""
